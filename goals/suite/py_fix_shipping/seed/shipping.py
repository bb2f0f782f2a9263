FEE = 40


def shipping_fee(total, free_from=500):
    if total > free_from:
        return 0
    return FEE
