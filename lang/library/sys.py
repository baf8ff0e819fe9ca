import _tsr

maxsize = 2**63 - 1
byteorder = "little"


class _FloatInfo:
    epsilon, min, max = 2.0**-52, 2.0**-1022, (2 - 2**-52) * 2.0**1023
    dig, mant_dig = 15, 53

    def __repr__(self) -> str:
        return _tsr.unsupported("printing `sys.float_info`")


float_info = _FloatInfo()


class _Output:
    def write(self, text: str) -> int:
        print(text, end="")
        return len(text)

    def flush(self) -> None:
        pass


class _Errors(_Output):
    """Sends whole lines."""

    def write(self, text: str) -> int:
        lines, end, _tsr.state["stderr"] = (_tsr.state.get("stderr", "") + text).rpartition("\n")
        if end:
            _tsr.complain(lines)
        return len(text)


stdout, stderr = _Output(), _Errors()
