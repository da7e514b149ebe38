"""Whether another mix of a profile's scores would do better than the deployed one."""
