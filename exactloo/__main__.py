"""`python -m exactloo`."""

from exactloo.cli import main

if __name__ == "__main__":
    main(prog_name="exactloo")
