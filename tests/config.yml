---
# For ansible-test: modules and module_utils run on hosts, from Python 3.7 on.
modules:
  python_requires: ">=3.7"
