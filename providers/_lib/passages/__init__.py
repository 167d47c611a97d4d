"""The document index, passage selection and pagination."""
