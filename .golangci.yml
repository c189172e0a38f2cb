version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - forbidigo
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback # Deferred, it fails after every Commit.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(sync\.WaitGroup|errgroup\..*)$
          msg: use internal/panics, which carries a goroutine's panic to its caller
  exclusions:
    rules:
      - path: _test\.go$|^bench/|^internal/panics/|^storage/storagetest/
        linters: [forbidigo]
      # Package carried reaches these through an interface, which the linter does not follow.
      - path: ^merge/
        text: ^(type|field) carried[A-Z]\w+ is unused
        linters: [unused]
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/deltastore/deltastore
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
