"""From a record to what engines read: fields, hashed features, rarity and sentence vectors."""
