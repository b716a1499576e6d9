"""A toy retrosynthesis model, the sidecar that serves it, and the tool that calls it."""
