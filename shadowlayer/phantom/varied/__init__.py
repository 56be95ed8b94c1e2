"""The breasts of the `varied` scanner preset, which are drawn to pass for real whole-breast scans."""
