from money import format_cents


class Bill:
    def __init__(self, prices):
        self.prices = list(prices)

    def total(self):
        return format_cents(sum(self.prices))
