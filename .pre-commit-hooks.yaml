- id: gcnasm-lint
  name: gcnasm lint
  description: Checks AMD GPU assembly. Targets and symbols come from gcnasm.toml or [tool.gcnasm].
  entry: gcnasm lint
  language: python
  files: \.[sS]$
  require_serial: true
