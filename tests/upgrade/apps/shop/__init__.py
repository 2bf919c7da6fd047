"""An app that the upgrade tests add to the site, under a release and under today's code alike.

Because it runs under every version, it may use only the project's public names, and SQL.
"""
