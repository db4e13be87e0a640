version: "2"
run:
  timeout: 10m
  build-tags: [compose]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, gocritic, misspell, nolintlint, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling, labelled, neighbour, neighbours]
    staticcheck:
      dot-import-whitelist: [github.com/muster-fleet/muster/services/internal/fleettest]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/muster-fleet/muster]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
