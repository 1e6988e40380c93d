"""Why a supervised model predicts what it does: for one row, and over all rows."""
