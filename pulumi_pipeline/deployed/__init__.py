"""What the backend holds: who reads whom, what was applied, and what is pending."""
