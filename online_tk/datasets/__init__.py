"""River datasets: generators and public corpora."""
