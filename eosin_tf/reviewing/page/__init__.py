"""The review page with its scripts. Each result holds a copy as `report.html`."""
