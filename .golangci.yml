version: "2"
run:
  timeout: 30m
  # Suites that need a tool from outside Go sit behind these tags.
  build-tags: [talosctl, moto, kubelet, helm, promtool, image, teeth, libvirt, openstack, redfish, probe]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocognit, gocritic, gocyclo, gosec, lll, misspell, nilerr, nolintlint, revive, unconvert, unparam]
  settings:
    # Imports run one way. Each rule lists all that a folder of internal/ may import from there; cli may import any.
    depguard:
      rules:
        text:
          list-mode: lax
          files: ["**/internal/text/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
        infra:
          list-mode: lax
          files: ["**/internal/infra/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/, desc: a provider knows nothing of Nodes or policies}
        nodes:
          list-mode: lax
          files: ["**/internal/nodes/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
            - {pkg: k8s.io/client-go, desc: only kube and controller reach the API server}
          allow:
            - nodecleanup.dev/node-cleanup/internal/infra
            - nodecleanup.dev/node-cleanup/internal/text
        leftovers:
          list-mode: lax
          files: ["**/internal/leftovers/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
            - {pkg: k8s.io/client-go, desc: only kube and controller reach the API server}
          allow:
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
        existence:
          list-mode: lax
          files: ["**/internal/existence/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
            - {pkg: k8s.io/client-go, desc: only kube and controller reach the API server}
          allow:
            - nodecleanup.dev/node-cleanup/internal/existence
            - nodecleanup.dev/node-cleanup/internal/infra
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
        policy:
          list-mode: lax
          files: ["**/internal/policy/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
            - {pkg: k8s.io/client-go, desc: only kube and controller reach the API server}
          allow:
            - nodecleanup.dev/node-cleanup/internal/existence$
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
        lifecycle:
          list-mode: lax
          files: ["**/internal/lifecycle/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
            - {pkg: k8s.io/client-go, desc: only kube and controller reach the API server}
          allow:
            - nodecleanup.dev/node-cleanup/internal/leftovers
            - nodecleanup.dev/node-cleanup/internal/policy
            - nodecleanup.dev/node-cleanup/internal/existence$
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
        outlook:
          list-mode: lax
          files: ["**/internal/outlook/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
            - {pkg: k8s.io/client-go, desc: only kube and controller reach the API server}
          allow:
            - nodecleanup.dev/node-cleanup/internal/lifecycle
            - nodecleanup.dev/node-cleanup/internal/policy
            - nodecleanup.dev/node-cleanup/internal/existence$
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
            - {pkg: k8s.io/client-go, desc: only kube and controller reach the API server}
          allow:
            - nodecleanup.dev/node-cleanup/internal/leftovers
            - nodecleanup.dev/node-cleanup/internal/engine
            - nodecleanup.dev/node-cleanup/internal/outlook
            - nodecleanup.dev/node-cleanup/internal/lifecycle
            - nodecleanup.dev/node-cleanup/internal/policy
            - nodecleanup.dev/node-cleanup/internal/existence$
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
        kube:
          list-mode: lax
          files: ["**/internal/kube/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
          allow:
            - nodecleanup.dev/node-cleanup/internal/leftovers
            - nodecleanup.dev/node-cleanup/internal/lifecycle
            - nodecleanup.dev/node-cleanup/internal/policy
            - nodecleanup.dev/node-cleanup/internal/existence$
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
        talos:
          list-mode: lax
          files: ["**/internal/talos/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
          allow:
            - nodecleanup.dev/node-cleanup/internal/talos
            - nodecleanup.dev/node-cleanup/internal/source/connect
            - nodecleanup.dev/node-cleanup/internal/existence$
            - nodecleanup.dev/node-cleanup/internal/infra
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
        notify:
          list-mode: lax
          files: ["**/internal/notify/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
          allow:
            - nodecleanup.dev/node-cleanup/internal/source/connect
            - nodecleanup.dev/node-cleanup/internal/existence$
            - nodecleanup.dev/node-cleanup/internal/outlook
            - nodecleanup.dev/node-cleanup/internal/lifecycle
            - nodecleanup.dev/node-cleanup/internal/policy
            - nodecleanup.dev/node-cleanup/internal/text
        source:
          list-mode: lax
          files: ["**/internal/source/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
          allow:
            - nodecleanup.dev/node-cleanup/internal/source
            - nodecleanup.dev/node-cleanup/internal/talos
            - nodecleanup.dev/node-cleanup/internal/lifecycle
            - nodecleanup.dev/node-cleanup/internal/policy
            - nodecleanup.dev/node-cleanup/internal/existence
            - nodecleanup.dev/node-cleanup/internal/infra
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
        controller:
          list-mode: lax
          files: ["**/internal/controller/**", "!$test"]
          deny:
            - {pkg: nodecleanup.dev/node-cleanup/internal/, desc: imports run one way}
          allow:
            - nodecleanup.dev/node-cleanup/internal/leftovers
            - nodecleanup.dev/node-cleanup/internal/controller
            - nodecleanup.dev/node-cleanup/internal/engine$
            - nodecleanup.dev/node-cleanup/internal/kube
            - nodecleanup.dev/node-cleanup/internal/notify
            - nodecleanup.dev/node-cleanup/internal/outlook
            - nodecleanup.dev/node-cleanup/internal/lifecycle
            - nodecleanup.dev/node-cleanup/internal/source
            - nodecleanup.dev/node-cleanup/internal/policy
            - nodecleanup.dev/node-cleanup/internal/existence$
            - nodecleanup.dev/node-cleanup/internal/nodes
            - nodecleanup.dev/node-cleanup/internal/text
    gocyclo:
      min-complexity: 15
    gocognit:
      min-complexity: 20
    gocritic:
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          rules: "${base-path}/hack/ruleguard/rules.go"
          failOn: all
    # A backstop. There is no limit on a function's length.
    lll:
      line-length: 160
    gosec:
      # Conversions of small counts, and files, commands and URLs that the user names.
      excludes: [G115, G204, G304, G703, G704]
  exclusions:
    rules:
      - path: (_test\.go|^test/|^hack/)
        linters: [gosec]
      # The rules for plain code hold for the product, and for the simulation, which is its specification.
      - path: &tests (_test\.go|^hack/|^examples/|^test/([^s]|s[^i]))
        linters: [gocognit, gocyclo, lll]
      - path: *tests
        text: "^ruleguard:"
      # The API's comments and markers become the CRDs' descriptions and rules, each from one line.
      - path: ^api/
        source: ^\s*//
        linters: [lll]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [nodecleanup.dev/node-cleanup]
