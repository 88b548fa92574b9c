"""Pictures of trees and of DAGs, as text and as SVG."""
