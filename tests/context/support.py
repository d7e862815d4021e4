def paths(bundle):
    return [file["path"] for file in bundle["files"]]


def omitted(bundle):
    return {(entry["what"], entry["reason"]): entry["count"] for entry in bundle["omitted"]}
