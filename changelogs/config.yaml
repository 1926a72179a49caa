---
title: gpufleet.cuda
changes_file: changelog.yaml
changes_format: combined
notesdir: fragments
keep_fragments: false
ignore_other_fragment_extensions: true
mention_ancestor: false
use_fqcn: true
sanitize_changelog: true
changelog_nice_yaml: true
changelog_sort: version
output:
  - file: CHANGELOG.rst
    format: rst
    global_toc: false
    per_release_toc: false
prelude_section_name: release_summary
prelude_section_title: Release Summary
sections:
  - [major_changes, Major Changes]
  - [minor_changes, Minor Changes]
  - [breaking_changes, To Do When You Upgrade]
  - [deprecated_features, Deprecated Features]
  - [removed_features, Removed Features]
  - [security_fixes, Security Fixes]
  - [bugfixes, Bugfixes]
  - [known_issues, Known Issues]
