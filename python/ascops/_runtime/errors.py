"""What a refused call raises."""

PARAM_NULLPTR = 161001
PARAM_INVALID = 161002
RUNTIME_ERROR = 361001


class AclnnError(RuntimeError):
    """A call that was refused. `status` is the aclnn status code."""

    def __init__(self, message: str, status: int = PARAM_INVALID) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return f"{self.args[0]} (status {self.status})"


AclnnError.__module__ = "ascops"
