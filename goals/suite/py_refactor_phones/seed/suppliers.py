def supplier(company, phone):
    digits = "".join(c for c in phone if c in "0123456789")
    if phone.strip().startswith("+66"):
        digits = "0" + digits[2:]
    return {"company": company, "phone": digits if len(digits) in (9, 10) else None}
