version: "2"
run:
  timeout: 30m
  # Suites that need a tool from outside Go sit behind these tags.
  build-tags: [talosctl, moto, kubelet, helm, promtool, image, teeth]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, gosec, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    gosec:
      # Conversions of small counts, and files, commands and URLs that the user names.
      excludes: [G115, G204, G304, G703, G704]
  exclusions:
    rules:
      - path: (_test\.go|^test/|^hack/)
        linters: [gosec]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [nodecleanup.dev/node-cleanup]
