import sys

from builder.support.interrupts import handle_interrupts

if __name__ == "__main__":
    try:
        with handle_interrupts():
            from builder.cli import main

            exit_status = main()
    except KeyboardInterrupt:
        print("Stopped. Run the same command to go on.", file=sys.stderr)
        exit_status = 130
    sys.exit(exit_status)
