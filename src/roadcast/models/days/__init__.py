"""The anchor for days ahead: each coming day is a learned mixture of earlier days."""
