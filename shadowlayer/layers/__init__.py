"""From a `Scan` to layers and density: two views, fusion, surfaces and measurements."""
