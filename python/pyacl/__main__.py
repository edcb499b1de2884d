"""`python -m pyacl` prints the version, the instruction set, the threads and the devices."""

from . import __version__, _core, cpu_isa, devices, get_num_threads


def main() -> None:
    print(f"pyacl {__version__}")
    print(f"instruction set: {cpu_isa()} (supported: {', '.join(_core.supported_isas())})")
    print(f"threads: {get_num_threads()}")
    print("devices:", "cpu", *map(repr, devices()), sep="\n  ")


if __name__ == "__main__":
    main()
