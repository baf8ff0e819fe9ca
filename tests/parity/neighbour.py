"""imports.tsr imports this."""

print("running", __name__)
factor, _hidden = 3, 0


def scaled(value):
    return value * factor
