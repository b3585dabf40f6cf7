version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  disable:
    - govet # "make lint" runs go vet itself
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    # Imports run one way: see docs/architecture.md. Each rule lists what a folder may take from internal/.
    depguard:
      rules:
        public:
          files: ["**/client/**", "**/module/**", "**/internal/support/**", "!**/module/moduletest/**", "!$test"]
          list-mode: lax
          deny: &internal [{pkg: github.com/flowpact/flowpact/internal/, desc: it is against the order of imports}]
          allow:
            - github.com/flowpact/flowpact/internal/support
        flowspace:
          files: ["**/internal/flowspace/**", "**/internal/packet/**", "**/internal/switchport/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
        lang:
          files: ["**/internal/lang/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/flowspace
            - github.com/flowpact/flowpact/internal/packet
        conflict:
          files: ["**/internal/conflict/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/flowspace
            - github.com/flowpact/flowpact/internal/packet
            - github.com/flowpact/flowpact/internal/lang
            - github.com/flowpact/flowpact/internal/conflict/
        compile:
          files: ["**/internal/compile/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/flowspace
            - github.com/flowpact/flowpact/internal/packet
            - github.com/flowpact/flowpact/internal/switchport
            - github.com/flowpact/flowpact/internal/lang
            - github.com/flowpact/flowpact/internal/conflict
            - github.com/flowpact/flowpact/internal/ofconn/wire
        document:
          files: ["**/internal/document/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/flowspace
            - github.com/flowpact/flowpact/internal/lang
            - github.com/flowpact/flowpact/internal/conflict
            - github.com/flowpact/flowpact/internal/document
        policy:
          files: ["**/internal/policy/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/flowspace
            - github.com/flowpact/flowpact/internal/switchport
            - github.com/flowpact/flowpact/internal/lang
            - github.com/flowpact/flowpact/internal/conflict
            - github.com/flowpact/flowpact/internal/ofconn/wire
            - github.com/flowpact/flowpact/internal/compile
            - github.com/flowpact/flowpact/internal/document
            - github.com/flowpact/flowpact/internal/policy
        live:
          files: ["**/internal/live/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/policy
        outside-world:
          files: ["**/internal/ofconn/**", "**/internal/ovsdb/**", "**/internal/store/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/switchport
            - github.com/flowpact/flowpact/internal/ofconn/wire
        switchd:
          files: ["**/internal/switchd/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/switchport
            - github.com/flowpact/flowpact/internal/flowspace
            - github.com/flowpact/flowpact/internal/lang
            - github.com/flowpact/flowpact/internal/conflict
            - github.com/flowpact/flowpact/internal/compile
            - github.com/flowpact/flowpact/internal/policy
            - github.com/flowpact/flowpact/internal/ofconn
            - github.com/flowpact/flowpact/internal/packet
            - github.com/flowpact/flowpact/internal/ovsdb
            - github.com/flowpact/flowpact/internal/switchd
        txn:
          files: ["**/internal/txn/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/compile
            - github.com/flowpact/flowpact/internal/document
            - github.com/flowpact/flowpact/internal/policy
            - github.com/flowpact/flowpact/internal/live
            - github.com/flowpact/flowpact/internal/store
            - github.com/flowpact/flowpact/internal/switchd/fleet
        modules:
          files: ["**/internal/modules/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/modules/
        neutron:
          files: ["**/internal/neutron/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/document
            - github.com/flowpact/flowpact/internal/policy/rights
            - github.com/flowpact/flowpact/internal/store
            - github.com/flowpact/flowpact/internal/txn
            - github.com/flowpact/flowpact/internal/modules/
            - github.com/flowpact/flowpact/internal/neutron
        offline:
          files: ["**/internal/offline/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/flowspace
            - github.com/flowpact/flowpact/internal/lang
            - github.com/flowpact/flowpact/internal/conflict
            - github.com/flowpact/flowpact/internal/offline
        attach:
          files: ["**/internal/attach/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/ofconn
            - github.com/flowpact/flowpact/internal/ovsdb
        moduletest:
          files: ["**/module/moduletest/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/flowpact/flowpact/internal/support
            - github.com/flowpact/flowpact/internal/lang
            - github.com/flowpact/flowpact/internal/document
            - github.com/flowpact/flowpact/internal/flowspace
            - github.com/flowpact/flowpact/internal/conflict
            - github.com/flowpact/flowpact/internal/compile
            - github.com/flowpact/flowpact/internal/policy
            - github.com/flowpact/flowpact/internal/live
            - github.com/flowpact/flowpact/internal/modules
        api:
          files: ["**/internal/api/**", "!$test"]
          deny:
            - {pkg: github.com/flowpact/flowpact/internal/cli, desc: it is against the order of imports}
        labs:
          files: ["**/internal/**", "!**/internal/testing/**", "!$test"]
          deny:
            - {pkg: github.com/flowpact/flowpact/internal/testing, desc: the labs are for tests}
    errcheck:
      # Nothing useful can be done when printing to a terminal fails.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
