def export(rows, name):
    name = name.lower()
    if name == "tsv":
        lines = ["\t".join(str(cell) for cell in row) for row in rows]
    elif name == "markdown":
        lines = ["| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |" for row in rows]
    else:
        raise ValueError(f"unknown format: {name}")
    return "".join(line + "\n" for line in lines)
