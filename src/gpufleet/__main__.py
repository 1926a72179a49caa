import sys

from .plugin_utils._cli.main import main

sys.exit(main())
