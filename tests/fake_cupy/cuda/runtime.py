__all__ = ["getDevice", "getDeviceCount", "getDeviceProperties"]


def getDeviceCount():
    return 1


def getDevice():
    return 0


def getDeviceProperties(device):
    return {"name": b"the host"}
