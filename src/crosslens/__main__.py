"""The command's entry point, which takes Ctrl-C from its very first import."""

import sys


def main() -> None:
    try:
        from crosslens import cli

        cli.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
