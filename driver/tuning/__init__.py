"""The tuning job: stored measurements in, a ranked result out."""
