"""Files and parsed JSON, read as documents and profiles."""
