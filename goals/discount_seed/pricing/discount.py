def apply_discount(price: float, percent: float) -> float:
    return price * percent / 100
