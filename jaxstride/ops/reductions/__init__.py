"""Ops that combine or order the elements along dimensions."""
