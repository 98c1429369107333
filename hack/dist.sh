#!/usr/bin/env bash
# Builds a release into dist/. "make dist" sets the variables.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${VERSION:?}" "${IMAGE:?}" "${PLATFORMS:?}"

die() {
	echo "error: $*" >&2
	exit 1
}

[[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] || die "VERSION must be like v1.2.3 or v1.2.3-rc.1, not $VERSION"
[[ $IMAGE =~ ^([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9][a-z0-9._/-]*$ ]] || die "IMAGE must be a name without a tag, like registry.example.com/node-cleanup, not $IMAGE"
for platform in $PLATFORMS; do
	go tool dist list | grep -Fx "$platform" >/dev/null || die "PLATFORMS must be like \"linux/amd64 darwin/arm64\"; Go has no $platform"
done
for tool in helm kubectl; do
	command -v "$tool" >/dev/null || die "$tool is not on PATH"
done

# A build that fails leaves the last dist/ as it was.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=$work/dist
mkdir "$out"

cp -R config charts/node-cleanup "$work"
cat >"$work/kustomization.yaml" <<YAML
resources: [config/default]
images:
  - {name: node-cleanup, newName: "$IMAGE", newTag: "$VERSION"}
YAML
kubectl kustomize "$work" >"$out/install.yaml"

sed -e "s|^  repository: .*|  repository: $IMAGE|" -e '/No image is published/d' charts/node-cleanup/values.yaml >"$work/node-cleanup/values.yaml"
helm package "$work/node-cleanup" --version "${VERSION#v}" --app-version "$VERSION" --destination "$out" >/dev/null

for platform in $PLATFORMS; do
	echo "Building $VERSION for $platform (about 10 minutes on two cores the first time)"
	CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath \
		-ldflags "-s -w -X nodecleanup.dev/node-cleanup/internal/cli.Version=$VERSION" -o "$out/node-cleanup-${platform/\//-}" .
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$out" && "${checksum[@]}" -- * >"$work/checksums.txt")
mv "$work/checksums.txt" "$out"

rm -rf dist
mv "$out" dist
ls -1 dist/*
