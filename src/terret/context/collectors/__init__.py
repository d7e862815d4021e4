"""One module for each collector. Each has `collect(gathering) -> Section`, and is loaded only when it is used."""
