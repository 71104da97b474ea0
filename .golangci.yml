version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - unconvert
    - wastedassign
  settings:
    gocritic:
      disable-all: true
      enabled-checks:
        - initClause # the header of an if or a switch may name a value, but not run a statement
  exclusions:
    presets:
      - std-error-handling
