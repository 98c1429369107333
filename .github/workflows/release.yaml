# A tag such as v1.2.3 pushes the image and drafts a release.
# It needs the repository variable IMAGE, such as registry.example.com/node-cleanup,
# and the secrets REGISTRY_USERNAME and REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write
    env:
      IMAGE: ${{ vars.IMAGE }}
      VERSION: ${{ github.ref_name }}
    steps:
      - name: Check the settings
        run: |
          if [[ $IMAGE != */* ]]; then
            echo "::error::Set the repository variable IMAGE, with its registry and without a tag."
            exit 1
          fi
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
          cache: false
      - uses: azure/setup-helm@v4
      - uses: azure/setup-kubectl@v4
      - name: Test
        run: make test test-helm
      - name: Build the release, and run it
        run: make test-dist PLATFORMS="linux/amd64 linux/arm64 darwin/amd64 darwin/arm64"
      - name: Push the image
        env:
          REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          printenv REGISTRY_PASSWORD | docker login --username "$REGISTRY_USERNAME" --password-stdin "${IMAGE%%/*}"
          docker buildx create --use
          docker buildx build --platform linux/amd64,linux/arm64 --build-arg VERSION="$VERSION" --tag "$IMAGE:$VERSION" --push .
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$VERSION" --draft --verify-tag --generate-notes dist/*
