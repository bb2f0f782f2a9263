def price_label(baht):
    return f"{baht:,} บาท"
