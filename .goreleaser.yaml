version: 2
project_name: inflight

before:
  hooks:
    - mkdir -p .completions
    - sh -c 'for shell in bash zsh fish; do go run . completion $shell > .completions/inflight.$shell || exit; done'

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=auto]
    ldflags:
      - -s -w
      - -X inflight/internal/version.release={{ .Version }}
      # In a repository with no remote GoReleaser says "none"; the commit that Go records then stands.
      - '{{ if ne .FullCommit "none" }}-X inflight/internal/version.commit={{ .FullCommit }}{{ end }}'
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files:
      - README.md
      - CHANGELOG.md
      - docs
      - { src: .completions/*, dst: completions, strip_parent: true }

nfpms:
  - formats: [deb]
    maintainer: The inflight project
    section: admin
    description: |-
      Terminal dashboard and control plane for fleets of AI agents
      One binary holds the dashboard, the hub, and the worker and primary
      runtimes. It speaks OpenAB's Agent Control Plane v1.
    contents:
      - { src: .completions/inflight.bash, dst: /usr/share/bash-completion/completions/inflight }
      - { src: .completions/inflight.zsh, dst: /usr/share/zsh/vendor-completions/_inflight }
      - { src: .completions/inflight.fish, dst: /usr/share/fish/vendor_completions.d/inflight.fish }
      - { src: README.md, dst: /usr/share/doc/inflight/README.md }
      - { src: CHANGELOG.md, dst: /usr/share/doc/inflight/CHANGELOG.md }
      # The systemd units are among the docs: installing the package starts nothing.
      - { src: docs, dst: /usr/share/doc/inflight/docs, type: tree }

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ incpatch .Version }}-snapshot"

changelog:
  disable: true

# The artifacts stay in dist/.
release:
  disable: true
