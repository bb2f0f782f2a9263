# Zone: (base price, price per kilogram), copied from the carrier's price list.
TARIFF = {
    "A": (30, 8),
    "B": (42, 11),
}


def postage(zone, kilograms):
    base, per_kilogram = TARIFF[zone]
    return base + per_kilogram * kilograms
