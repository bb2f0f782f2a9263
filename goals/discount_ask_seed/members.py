PERCENT_OFF: dict[str, float] = {"basic": 0, "silver": 5}


def member_price(price: float, tier: str) -> float:
    return round(price * (100 - PERCENT_OFF[tier]) / 100, 2)
