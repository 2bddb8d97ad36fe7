"""Forecast a study's late rates, power, duration and cost under candidate deadlines."""
