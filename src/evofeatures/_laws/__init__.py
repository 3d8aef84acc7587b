"""Finds short equations for measurements: `method="law"`, and the brief search within `auto`.

A form (`forms/`) is a sum of products of powers. The search (`search/`) ranks forms by description
length: the nats needed to write down the form and then its residuals. A curve (`equations/`) is an
expression with named constants, either the user's own or a form written out. `residuals/` tests the
chosen fit and gives the verdict. Start at `method.py`.
"""
