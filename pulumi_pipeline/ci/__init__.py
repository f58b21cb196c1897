"""What CI needs: its events and hosts, the plans kept from review, and the split of a deploy into jobs."""
