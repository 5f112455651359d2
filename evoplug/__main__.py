"""``python -m evoplug``."""

from evoplug.cli import main

if __name__ == "__main__":
    main()
