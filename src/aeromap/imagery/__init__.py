"""Any raster as RGB and a validity mask, with a known size of pixel on the ground."""
