import sys

from ocrserve.cli import main

if __name__ == "__main__":
    sys.exit(main())
