def budget() -> None:
    """x"""
