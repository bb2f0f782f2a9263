def customer(name, phone):
    digits = "".join(c for c in phone if c in "0123456789")
    if phone.strip().startswith("+66"):
        digits = "0" + digits[2:]
    if len(digits) not in (9, 10):
        raise ValueError("bad phone number")
    return {"name": name, "phone": digits}
