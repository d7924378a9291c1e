"""Tables, terminal plots, figures and the HTML report."""
