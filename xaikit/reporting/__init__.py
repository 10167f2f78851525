"""Results for readers who run no code: an HTML report, and Excel workbooks."""
