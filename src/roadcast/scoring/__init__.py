"""Splits, metrics and significance: functions of forecasts and truth, which know no model."""
