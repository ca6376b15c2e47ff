version: "2"
run:
  build-tags: [postgres, interop, released]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, modernize, nilerr, nolintlint, revive, unconvert, unparam, usetesting, wastedassign]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
