import sys

from calibrate._cli.main import main

sys.exit(main())
